# One file is one set, and a reviewer sees all that it gives.
set: analysts
bindings:
  - targets: [model~prod~frank~*]
    users: [carol]
    access: read
    reason: Reports, OPS-31

  - kind: offer
    targets: [prod:alice/db.postgresql]
    groups: [data-team]
    access: consume
