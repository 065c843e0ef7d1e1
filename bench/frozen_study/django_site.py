"""Django's admin for its own users and groups, on a database in the folder that is given."""

import sys

import django
from django.conf import settings
from django.core.management import call_command

from bench.frozen_study.catalogue import BOOKS, PASSWORD, USER

CONTEXT = "template.context_processors.request", "contrib.auth.context_processors.auth"
CONTEXT += ("contrib.messages.context_processors.messages",)
APPS = "admin", "auth", "contenttypes", "sessions", "messages", "staticfiles"
urlpatterns = []


def configure(folder):
    settings.configure(
        SECRET_KEY="only for the study",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=__name__,
        STATIC_URL="/static/",
        INSTALLED_APPS=[f"django.contrib.{name}" for name in APPS],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder}/db"}},
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],  # For speed.
        MIDDLEWARE=[
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {"context_processors": [f"django.{name}" for name in CONTEXT]},
            }
        ],
    )
    django.setup()


def serve():
    # These can be imported only once Django is set up.
    from django.contrib import admin
    from django.contrib.auth.models import Group, User
    from django.contrib.staticfiles.handlers import StaticFilesHandler
    from django.core.servers.basehttp import run
    from django.core.wsgi import get_wsgi_application
    from django.urls import path

    urlpatterns.append(path("admin/", admin.site.urls))
    call_command("migrate", verbosity=0)
    User.objects.create_superuser(USER, password=PASSWORD)
    for book in BOOKS:
        Group.objects.create(name=f"Readers of {book.title}")
        first, last = book.author.split()
        details = {"first_name": first, "last_name": last, "email": f"{last.lower()}@books.test"}
        User.objects.get_or_create(username=first.lower(), defaults=details)

    def announce(port):
        print(f"Serving http://127.0.0.1:{port}/", flush=True)

    handler = StaticFilesHandler(get_wsgi_application())
    run("127.0.0.1", 0, handler, threading=True, on_bind=announce)


if __name__ == "__main__":
    configure(sys.argv[1])
    serve()
