"""The fault proxy. Every exchange on a link passes it, is recorded, and meets any fault armed for it."""
