# From the repository's root:  docker build --file deploy/Dockerfile --tag dibs .
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv /opt/dibs \
    && /opt/dibs/bin/pip install --no-cache-dir --constraint constraints.txt '.[kubernetes,postgresql,prometheus]'

FROM ${BASE}
COPY --from=build /opt/dibs /opt/dibs
RUN groupadd --gid 10001 dibs \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/dibs --no-create-home dibs \
    && install --directory --owner 10001 --group 10001 --mode 700 /var/lib/dibs
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV PATH=/opt/dibs/bin:$PATH DIBS_HOME=/var/lib/dibs/home
WORKDIR /var/lib/dibs
VOLUME /var/lib/dibs
EXPOSE 8642 8643
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8642/readyz')"]
ENTRYPOINT ["dibs"]
CMD ["server", "run", "--listen=0.0.0.0:8642", "--proxy-listen=0.0.0.0:8643"]
