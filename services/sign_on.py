"""Single sign-on: an OpenID Connect issuer's access token in place of a key."""

import ssl
import time
from functools import cached_property
from typing import Any

import httpx
import jwt

from services.access import SignedOn
from services.errors import Problem
from services.logs import failure, log
from services.settings import Settings

# Only signatures by a private key: with a shared secret, the issuer's public key could forge one.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_EVERY_SITE = "*"
_TIMEOUT_SECONDS = 5
_PAUSE_SECONDS = 10
_CLOCK_SKEW_SECONDS = 30


class Issuer:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._paused_until = 0.0

    @cached_property
    def _key_source(self) -> jwt.PyJWKClient:
        issuer = str(self.settings.oidc_issuer)
        tls = ssl.create_default_context()  # httpx has a list of its own, without a hospital's authority.
        discovery = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
        published = httpx.get(discovery, timeout=_TIMEOUT_SECONDS, verify=tls).raise_for_status().json()
        # Whoever could answer for a plain address could sign any token.
        is_as_safe = published["jwks_uri"].startswith(("https://", issuer.partition("//")[0]))
        if published["issuer"] != issuer or not is_as_safe:
            raise ValueError("the discovery document is another issuer's, or has its keys on plain HTTP")
        return jwt.PyJWKClient(published["jwks_uri"], timeout=_TIMEOUT_SECONDS, ssl_context=tls)

    def _signing_keys(self) -> list[jwt.PyJWK]:
        """Usually from the cache. After a failure, callers do not each wait for the issuer in turn."""
        if time.monotonic() < self._paused_until:
            raise _no_keys()
        try:
            return self._key_source.get_signing_keys()
        except Exception as error:  # Whatever it is, it is no fault of the token's.
            self._paused_until = time.monotonic() + _PAUSE_SECONDS
            log.warning("issuer unusable", **failure(error))
            raise _no_keys() from None

    def verify(self, token: str) -> SignedOn:
        """May wait on the network, so call it outside any transaction."""
        try:
            # What is no token at all is not worth a call to the issuer.
            header = jwt.get_unverified_header(token)
            only, *others = self._signing_keys()
            # An issuer with one key need not name it. A name that is not known fetches the keys anew.
            key = self._key_source.get_signing_key_from_jwt(token) if others or "kid" in header else only
            claims = jwt.decode(
                token,
                key,
                _ALGORITHMS,
                {"require": ["exp", "sub"]},
                audience=self.settings.oidc_audience,
                issuer=self.settings.oidc_issuer,
                leeway=_CLOCK_SKEW_SECONDS,
            )
        except (jwt.PyJWKClientConnectionError, jwt.PyJWKSetError, OSError, ValueError):
            raise _no_keys() from None
        except jwt.PyJWTError as error:
            raise Problem(401, f"The sign-on token is not valid ({type(error).__name__}).") from None
        return self._reach(claims)

    def _reach(self, claims: dict[str, Any]) -> SignedOn:
        settings = self.settings
        granted = _texts(claims, settings.oidc_role_claim)
        role = next((role for value, role in settings.oidc_roles.items() if value in granted), None)
        if role is None:
            raise Problem(403, f"The token's claim `{settings.oidc_role_claim}` grants no role here.")
        study = None if role == "admin" else _one_text(claims, settings.oidc_study_claim)
        # A claim that the issuer forgot must not open every site.
        site = _one_text(claims, settings.oidc_site_claim) if role == "hospital" else _EVERY_SITE
        return SignedOn(_one_text(claims, "sub"), role, study, None if site == _EVERY_SITE else site)


def _no_keys() -> Problem:
    return Problem(503, "The sign-on issuer's keys cannot be fetched.", retry_after=_PAUSE_SECONDS)


def _texts(claims: dict[str, Any], name: str) -> list[str]:
    """A claim's text or texts. Dots in a name that is not itself a claim lead into nested ones."""
    value: Any = claims
    for step in [name] if name in claims else name.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, str) and each and each.isprintable()]


def _one_text(claims: dict[str, Any], name: str) -> str:
    values = _texts(claims, name)
    if len(values) != 1:
        raise Problem(403, f"The token needs exactly one value in its claim `{name}`.")
    return values[0]
