- name: A job reboots its host exactly once
  lab: lab.yaml

  tasks:
    - name: The job is accepted
      http: &submit
        service: worker
        method: POST
        path: /jobs
        json: {id: job-1, host: web}
      register: submitted
      expect: {status: 202}

  # The worker acts in the background, so each phase waits until its queue is empty.
  settle:
    until:
      - name: The queue is empty
        sql: {service: worker, db: queue.db, query: SELECT id FROM jobs WHERE state = 'queued'}
        expect: {rows: []}

  # How often the worker polls a fleet that is down depends on the clock, so the polls meet no fault.
  explore:
    ignore: [{link: worker->fleet, path: /health}]

  # What a client does after a failure.
  recover:
    - name: The job is submitted again
      when: submitted.status != 202
      http: *submit
      register: submitted
      expect: {status: 202}

  # What must hold whatever happened. Read it from the target, not from the service under test.
  invariants:
    - name: The host was rebooted exactly once
      sql: {service: fleet, db: fleet.db, query: SELECT count(*) AS reboots FROM reboots}
      expect:
        rows: [{reboots: 1}]
