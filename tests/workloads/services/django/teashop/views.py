import json
import time

from django.http import HttpResponse, JsonResponse
from django.template import Context, Engine
from django.urls import path

from teashop import shop

PAGE = Engine().from_string("<h1>{{ product.name|title }}</h1>"
                            "{% for other in related %}<li>{{ other.name|title }}: {{ other.cents }}</li>{% endfor %}")


def list_products(request):
    return JsonResponse({"products": shop.search(request.GET.get("q", ""))})


def show_product(request, number):
    product = shop.PRODUCTS[number]
    return HttpResponse(PAGE.render(Context({"product": product, "related": shop.find_related(product)})))


def list_orders(request):
    orders = shop.orders_of(request.customer)
    start = time.thread_time()
    dated = shop.parse_dates(orders)
    took = time.thread_time() - start
    response = JsonResponse({"orders": sorted(dated, key=lambda order: order["placed"])})
    response["Planted-Seconds"] = took
    return response


def check_out(request):
    total = shop.price_cart(json.loads(request.body)["items"])
    return JsonResponse({"total": total, "receipt": shop.charge(total)})


urlpatterns = [path("products", list_products), path("products/<int:number>", show_product),
               path("orders", list_orders), path("checkout", check_out)]
