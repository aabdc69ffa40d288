"""Fresh secrets for an Airflow deployment, so that none has a default."""

import base64
import secrets


def new_secrets() -> dict[str, str]:
    passwords = {
        f"{user}_PASSWORD": secrets.token_hex(12) for user in ("ADMIN", "VIEWER", "POSTGRES", "REDIS")
    }
    return passwords | {
        "AIRFLOW__CORE__FERNET_KEY": base64.urlsafe_b64encode(secrets.token_bytes(32)).decode(),
        "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
    }
