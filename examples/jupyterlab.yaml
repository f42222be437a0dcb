# A policy with JupyterLab in its catalogue. Copy the app into your own, or try it as it is:
#   dibs policy apply examples/jupyterlab.yaml
#   dibs service start lab --app jupyterlab --memory 2Gi
#   dibs service open lab
# On a cluster, set `listen: port`, and give it an image or put jupyter-lab on the nodes.
apps:
  jupyterlab:
    description: Notebooks. It needs jupyter-lab on your PATH.
    resources: {cpu: 1, memory: 1Gi}
    listen: socket
    idle_timeout: 2h
    command:
      - sh
      - -c
      - >-
        JUPYTER_TOKEN="$DIBS_SECRET" exec jupyter-lab --no-browser --allow-root
        ${DIBS_LISTEN_SOCKET:+--ServerApp.sock="$DIBS_LISTEN_SOCKET"}
        ${DIBS_LISTEN_PORT:+--ip="$DIBS_LISTEN_HOST" --port="$DIBS_LISTEN_PORT" --port-retries=0}
        --ServerApp.allow_remote_access=True "$@"
      - jupyter-lab
