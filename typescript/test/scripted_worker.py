"""A scripted worker. On the task whose title is its argument, it prints its lease and waits for a line of input."""

import sys

import osmos


def handle(task: osmos.Task) -> str:
    if task.title == sys.argv[1]:
        print(task.lease, flush=True)
        sys.stdin.readline()
    return "python"


osmos.Client().work(handle)
