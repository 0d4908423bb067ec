# The identity lab, with services that can crash at a sync and lose power.
extends: identity
services:
  identity: {watch_disk: true}
  executor: {watch_disk: true}
  gateway: {watch_disk: true}
