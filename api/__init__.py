"""HTTP only: routes translate a request, call a use case and commit."""
