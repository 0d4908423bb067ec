# What the examples share: the bank whose charges they count, and the switch between a bug and its fix.
vars: {fixed: false}
services:
  bank: {python: "bank:main", env: {PORT: "{{ port }}"}, ready: tcp}
