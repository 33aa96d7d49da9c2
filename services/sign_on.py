"""Single sign-on: an OpenID Connect issuer's access token in place of a key."""

from functools import cached_property
from typing import Any

import httpx
import jwt

from services.access import SignedOn
from services.errors import Problem
from services.settings import Settings

# Only signatures by a private key: with a shared secret, the issuer's public key could forge one.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_EVERY_SITE = "*"
_TIMEOUT_SECONDS = 5
_CLOCK_SKEW_SECONDS = 30


class Issuer:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @cached_property
    def _signing_keys(self) -> jwt.PyJWKClient:
        discovery = f"{str(self.settings.oidc_issuer).rstrip('/')}/.well-known/openid-configuration"
        published = httpx.get(discovery, timeout=_TIMEOUT_SECONDS).raise_for_status().json()
        return jwt.PyJWKClient(published["jwks_uri"], timeout=_TIMEOUT_SECONDS)

    def verify(self, token: str) -> SignedOn:
        """May wait on the network, so call it outside any transaction."""
        try:
            jwt.get_unverified_header(token)  # What is no token at all is not worth a call to the issuer.
            claims = jwt.decode(
                token,
                self._signing_keys.get_signing_key_from_jwt(token),
                _ALGORITHMS,
                {"require": ["exp", "sub"]},
                audience=self.settings.oidc_audience,
                issuer=self.settings.oidc_issuer,
                leeway=_CLOCK_SKEW_SECONDS,
            )
        except (httpx.HTTPError, jwt.PyJWKClientConnectionError, KeyError, ValueError):
            raise Problem(503, "The sign-on issuer's keys cannot be fetched.", retry_after=10) from None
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
