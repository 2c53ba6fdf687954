import time
from datetime import datetime, timedelta

KINDS = ["green tea", "black tea", "oolong", "teapot", "strainer"]
DATE_FORMATS = ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %B %Y", "%b %d, %Y", "%Y%m%dT%H%M", "%a %d %b %Y"]
PRODUCTS = [{"id": n, "name": f"{KINDS[n % len(KINDS)]} no. {n}", "cents": 300 + n * 37 % 4000} for n in range(500)]
ORDERS = [{"id": n, "customer": n % 256, "cents": 900 + n * 53 % 9000,
           "placed": f"{datetime(2024, 1, 1) + timedelta(hours=n):{DATE_FORMATS[n % len(DATE_FORMATS)]}}"}
          for n in range(256 * 60)]


def search(words):
    return sorted((each for each in PRODUCTS if words in each["name"]), key=lambda each: each["cents"])[:40]


def find_related(product):
    return [other for other in PRODUCTS if other is not product and abs(other["cents"] - product["cents"]) < 50]


def orders_of(customer):
    return [order for order in ORDERS if order["customer"] == customer]


def parse_dates(orders):
    """Slow: it tries the formats in turn, and there are more of them than strptime caches."""
    dated = []
    for order in orders:
        for date_format in DATE_FORMATS:
            try:
                dated.append({**order, "placed": datetime.strptime(order["placed"], date_format)})
                break
            except ValueError:
                pass
    return dated


def price_cart(items):
    return sum(PRODUCTS[item["id"]]["cents"] * item["count"] for item in items)


def charge(cents):
    """Waits as a call to a payment service would."""
    time.sleep(0.002)
    return f"paid-{cents}"
