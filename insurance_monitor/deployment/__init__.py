"""Running on Airflow: what the DAGs share, and starting Airflow itself. Cheap to import."""
