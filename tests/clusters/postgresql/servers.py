from concurrent.futures import ThreadPoolExecutor

import psycopg

from dibs.store.postgresql.election import Member


def member(name):
    return Member(name, f"home of {name}", "127.0.0.1", 7000, f"http://{name}", ("kubernetes",))


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return None if cursor.description is None else cursor.fetchall()


def let_the_lease_pass(url):
    sql(url, "UPDATE leadership SET expires = 0; UPDATE servers SET alive_until = 0")


def at_once(function, *arguments):
    """Each argument in a thread of its own."""
    with ThreadPoolExecutor(len(arguments)) as threads:
        return list(threads.map(function, arguments))
