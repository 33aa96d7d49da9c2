"""A study as tests drive it: plain HTTP, so that statuses and bodies can be checked."""

import uuid

from neurocourse_client import Client


class StudyDriver:
    def __init__(self, service, slug, key=None):
        self.service, self.slug, self.key = service, slug, key or service.admin_key
        self.http = service.http(self.key)

    def request(self, method, path, json=None, content=None, headers=None, **query):
        """`path` is relative to the study, unless it starts with a slash."""
        url = path if path.startswith("/") else f"/v1/studies/{self.slug}/{path}"
        return self.http.request(method, url, json=json, content=content, headers=headers, params=query)

    def get(self, path, **query):
        return self.request("GET", path, **query)

    def post(self, path, json=None, **options):
        return self.request("POST", path, json, **options)

    def put(self, path, json=None):
        return self.request("PUT", path, json)

    def delete(self, path):
        return self.request("DELETE", path)

    def items(self, path, **query):
        return ok(self.get(path, **{"limit": 10_000, **query}))["items"]

    def enrol(self, code, **details):
        return ok(self.put(f"participants/{code}", details))

    def as_role(self, role, **limits):
        return StudyDriver(self.service, self.slug, ok(self.post("keys", {"role": role, **limits}))["key"])

    def analyse(self, analysis, **params):
        """The job once it has ended, however it ended."""
        return ok(self.post(f"analyses/{analysis}", params, wait=240))

    def send(self, path, content, **query):
        """An import or an upload; the job once it has ended."""
        return ok(self.post(path, content=content, wait=240, **query))

    def table(self, job, name="participants", **query):
        assert name in job["tables"], job["error"]
        return self.items(f"/v1/jobs/{job['id']}/tables/{name}", **query)

    @property
    def client(self):
        """The same study through the Python client, which gives DataFrames."""
        return Client(self.service.url, self.key).study(self.slug)


def ok(response):
    assert response.is_success, f"{response.status_code} {response.text}"
    return response.json() if response.content else None


def new_study(service, timezone="Europe/Lisbon"):
    study = StudyDriver(service, f"s-{uuid.uuid4().hex[:12]}")
    ok(study.post("/v1/studies", {"slug": study.slug, "name": "A test study", "timezone": timezone}))
    return study
