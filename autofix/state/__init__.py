"""What runs store: the journal and the audit log."""
