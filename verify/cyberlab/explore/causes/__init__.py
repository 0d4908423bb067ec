"""Says why a run failed, from its history and from runs without faults. Pure.

The lab sees messages, and not what a service does with them. So these modules say that a callee *accepted* a
write, which means that it answered with success, and never that it applied one.
"""
