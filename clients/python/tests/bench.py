"""Prints the figures that clients/bench_test.go describes, in nanoseconds."""

import sys
import uuid
from statistics import median, quantiles
from time import perf_counter_ns, sleep

import firn

BURST = 1000


def timed(call, calls):
    loop = range(calls)
    start = perf_counter_ns()
    for _ in loop:
        call()
    return (perf_counter_ns() - start) / calls


def steady(call, calls):
    start = perf_counter_ns()
    for i in range(calls):
        sleep(max(0, start + i * 1e6 - perf_counter_ns()) / 1e9)
        yield timed(call, 1)


ids = firn.Client([sys.argv[1]])
timed(ids.next, 100_000)
print("sustained", timed(ids.next, 1_000_000))

buffered, uuids = [], []
for _ in range(200):
    sleep(0.01)
    buffered.append(timed(ids.next, BURST))
    uuids.append(timed(uuid.uuid4, BURST))
print("buffered", median(buffered))
print("uuid4", median(uuids))
print("round-trip", median(steady(lambda: ids.batch(1), 2000)))
list(steady(ids.next, 2000))
print("steady-p99", quantiles(steady(ids.next, 5000), n=100)[98])
