"""The dashboard that the Airflow plugin serves."""
