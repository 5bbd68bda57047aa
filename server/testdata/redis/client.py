"""Prints what redis-py gets from the server at the URL in argv."""

import sys

import redis

client = redis.Redis.from_url(sys.argv[1], decode_responses=True, client_name="test", health_check_interval=1)
print(client.ping(), client.incr("orders"), client.incrby("orders", 10))
for transaction in (True, False):
    print(client.pipeline(transaction=transaction).incr("orders").incr("orders").execute())
print([len(text) for text in client.execute_command("FIRN.NEXT", 2, "ulid")], client.info()["role"])
try:
    client.set("orders", 0)
except redis.ResponseError as err:
    print(str(err)[:14])
