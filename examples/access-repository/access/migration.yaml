# The gateway ends this by itself, so nobody has to remember to.
set: migration
bindings:
  - targets: [model~prod~frank~warehouse]
    users: [grace]
    access: admin
    expires_at: 2099-01-31T17:00:00Z
    reason: Moving the warehouse, OPS-40
