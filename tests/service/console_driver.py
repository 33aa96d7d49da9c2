"""The console over plain HTTP, as its own scripts call it."""

import html
import re

import httpx


class ConsoleDriver:
    def __init__(self, study, key=None):
        self.home = f"/studies/{study.slug}"
        self.http = httpx.Client(base_url=study.service.url, timeout=300)
        self.token = "none"
        signed_in = self.post("/sign-in", key=key or study.key)
        if signed_in.is_success:
            page = self.http.get(signed_in.json()["go"], follow_redirects=True)
            self.token = re.search(r'name="csrf-token" content="(\w+)"', page.text)[1]

    def _url(self, path):
        return path if path.startswith("/") else f"{self.home}/{path}".rstrip("/")

    def get(self, path, **query):
        return self.http.get(self._url(path), params=query or None)

    def post(self, path, /, content=None, **form):
        headers = {"X-CSRF-Token": self.token}
        return self.http.post(self._url(path), content=content, data=form or None, headers=headers)

    def html(self, path, **query):
        response = self.get(path, **query)
        assert response.status_code == 200, words(response.text)
        return response.text

    def text(self, path, **query):
        return words(self.html(path, **query))


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def cells(markup):
    """The body rows of the first table."""
    body = markup.split("<tbody>")[1].split("</tbody>")[0]
    return [
        [words(cell) for cell in re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row, re.DOTALL)]
        for row in body.split("<tr>")[1:]
    ]


def link(markup, text):
    return html.unescape(re.search(rf'href="([^"]*)"[^>]*>\s*{text}\s*</a>', markup)[1])
