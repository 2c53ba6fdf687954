import hashlib
import uuid

from django.http import HttpResponse


def tag_request(get_response):
    def add_tag(request):
        response = get_response(request)
        response["Request-Id"] = uuid.uuid4()
        return response

    return add_tag


class Authenticate:
    def __init__(self, get_response):
        self.get_response = get_response

    def __call__(self, request):
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme != "Bearer":
            return HttpResponse(status=401)
        request.customer = hashlib.sha256(token.encode()).digest()[0]
        return self.get_response(request)
