"""A shop in plain Flask.

It caches each tenant's catalogue on the heap, and drops one that nobody has
asked for in a while.
"""

import os
import random
import threading
import time

from flask import Flask

PRODUCTS = int(os.environ.get("PRODUCTS", 14_000))  # about 4.5 MB a tenant
IDLE_SECONDS = 20

app = Flask(__name__)
lock = threading.Lock()
catalogues = {}
last_used = {}


def catalogue(tenant):
    with lock:
        if tenant not in catalogues:
            catalogues[tenant] = [
                {"id": n, "name": f"product {n} of tenant {tenant}", "price": n % 1000 + 0.99}
                for n in range(PRODUCTS)
            ]
        last_used[tenant] = time.monotonic()
        return catalogues[tenant]


def expire():
    while True:
        time.sleep(1)
        with lock:
            for tenant, used in list(last_used.items()):
                if time.monotonic() - used > IDLE_SECONDS:
                    del catalogues[tenant], last_used[tenant]


threading.Thread(target=expire, daemon=True).start()


@app.get("/tenants/<int:tenant>")
def offer(tenant):
    return {"version": os.environ.get("SHOP_VERSION"), "offer": random.choice(catalogue(tenant))}


@app.get("/tenants/<int:tenant>/search/<word>")
def search(tenant, word):
    found = sum(word in product["name"] for product in catalogue(tenant))
    return {"version": os.environ.get("SHOP_VERSION"), "found": found}


@app.get("/healthz")
def healthz():
    return ""
