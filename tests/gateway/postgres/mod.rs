//! PostgreSQL as people run it. `.ci/postgres` starts what these need.
