"""A shop on Django. Its planted function is parse_dates, whose CPU time is in the header Planted-Seconds."""
from django.conf import settings
from django.core.wsgi import get_wsgi_application

settings.configure(
    ROOT_URLCONF="teashop.views", ALLOWED_HOSTS=["127.0.0.1"], SECRET_KEY="unused",
    MIDDLEWARE=["django.middleware.security.SecurityMiddleware", "django.middleware.locale.LocaleMiddleware",
                "django.middleware.common.CommonMiddleware", "teashop.middleware.tag_request",
                "teashop.middleware.Authenticate"])
application = get_wsgi_application()
