"""Starts a Python `command:` by forking a template: its own interpreter, with its libraries already imported.

A service's first start runs under `recorder`, which notes what each import depended on. `plan` keeps the
imports that do the same in every lab, and `template` makes those once. The service's own code runs afresh at
each start.

A fork inherits its template's hash seed, and whatever else an interpreter picks once. So no two services share
a template, and a service that restarts comes from another one.

All but `plan` and `templates` run in the service's interpreter, so they use the standard library alone.
"""
