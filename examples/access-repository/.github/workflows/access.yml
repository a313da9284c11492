# A pull request gets its plan as a comment, and a merge applies it.
#
# The runner must reach the gateway and have juju-access-gateway installed. A plan takes the same
# token as an apply, so the environment `access` should hold that secret and require a reviewer:
# otherwise whoever can change this file in a pull request can apply it.
name: Access

on:
  pull_request:
    paths: [access/**]
  push:
    branches: [main]
    paths: [access/**]

concurrency: access-${{ github.ref }}

permissions:
  contents: read
  pull-requests: write

jobs:
  access:
    runs-on: self-hosted
    environment: access
    env:
      JUJU_GATEWAY_URL: ${{ vars.JUJU_GATEWAY_URL }}
      JUJU_GATEWAY_TOKEN: ${{ secrets.JUJU_GATEWAY_TOKEN }}
    steps:
      - uses: actions/checkout@v4

      - name: Plan
        if: github.event_name == 'pull_request'
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.number }}
        run: |
          juju-access-gateway plan access --format markdown > plan.md || [ $? -eq 2 ]
          gh pr comment "$PULL_REQUEST" --body-file plan.md

      - name: Apply
        if: github.event_name == 'push'
        run: juju-access-gateway apply access
