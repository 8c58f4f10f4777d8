"""E-mail and webhooks, sent from an outbox."""
