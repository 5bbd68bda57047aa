"""Runs a Django unit test with no server and no database, and fails if it does."""

import json
import unittest
from unittest import mock

import django
from django.conf import settings
from django.db import models
from django.http import JsonResponse
from django.test import SimpleTestCase

import firn

settings.configure()
django.setup()
ids = firn.Client(["http://127.0.0.1:8470"])
ids.close()  # so that a test which reaches it fails at once


def next_id() -> int:
    return ids.next()


class Order(models.Model):
    id = models.BigIntegerField(primary_key=True, default=next_id, editable=False)
    item = models.TextField()

    class Meta:
        app_label = "shop"


def show(order: Order) -> JsonResponse:
    # recipe
    return JsonResponse(firn.json_safe({"id": order.id, "item": order.item}))
    # end


# recipe
class OrderTest(SimpleTestCase):
    def setUp(self) -> None:
        self.enterContext(mock.patch(f"{Order.__module__}.ids", firn.FakeClient()))

    def test_an_order_gets_an_id(self) -> None:
        self.assertEqual(Order(item="tea").id, 100000000000000001)

    # end
    def test_json_has_the_id_as_a_string(self) -> None:
        self.assertEqual(json.loads(show(Order(item="tea")).content), {"id": "100000000000000001", "item": "tea"})


unittest.main()
