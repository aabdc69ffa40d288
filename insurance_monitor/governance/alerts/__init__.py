"""From failed checks to alerts, and from alerts to messages."""
