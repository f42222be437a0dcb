"""Python calls as jobs: a map, and a call that is made again with more memory. It needs the `executor` extra."""

import dibs


def count_primes(below):
    sieve = bytearray([1]) * below
    for n in range(2, int(below**0.5) + 1):
        if sieve[n]:
            sieve[n * n :: n] = bytes(len(range(n * n, below, n)))
    return sieve.count(1) - 2


with dibs.Executor(memory="32Mi", time_limit="5m") as executor:
    print(list(executor.map(count_primes, [10, 100, 1000, 10_000], chunksize=2)))
    try:
        print(executor.submit(count_primes, 50_000_000).result())
    except dibs.JobFailed as error:
        if error.code != "out_of_memory":
            raise
        print(error)
        print(executor.with_options(memory="256Mi").submit(count_primes, 50_000_000).result())
