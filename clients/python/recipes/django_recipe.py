"""Takes a server's URL and a database's, and prints the ID of the row that it inserts."""

import sys
from urllib.parse import urlsplit

import django
from django.conf import settings
from django.db import models
from django.db.migrations.writer import MigrationWriter

import firn

ids = firn.Client([sys.argv[1]])
url = urlsplit(sys.argv[2])
account = {"USER": url.username, "PASSWORD": url.password, "HOST": url.hostname, "PORT": url.port}
settings.configure(DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": url.path[1:], **account}})
django.setup()


# recipe
def next_id() -> int:
    return ids.next()


class Order(models.Model):
    id = models.BigIntegerField(primary_key=True, default=next_id, editable=False)
    item = models.TextField()
    # end

    class Meta:
        app_label = "shop"
        db_table = "orders"


# A migration can name the function.
assert "next_id" in MigrationWriter.serialize(Order._meta.pk)[0]
print(Order.objects.create(item="tea").id)
