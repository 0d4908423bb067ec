"""What the other layers talk about: messages, events, history, faults and verdicts. Nothing here does I/O."""
