# A nightly campaign on four machines. Copy it to .github/workflows/, and put the models and
# subjects in tokspec.toml. The store lives in the Actions cache, and each night's copy of it is
# also kept with the report.
name: Nightly fuzz

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two runs at once would each start from the same store, and the later would replace the earlier.
concurrency: nightly-fuzz

jobs:
  fuzz:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # It must bring tokspec, and whatever your subjects need.
      - run: pip install -r requirements-dev.txt
      - uses: actions/cache/restore@v4
        with:
          path: store
          key: tokspec-store-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: tokspec-store-
      # Status 1 is a fault, which the report job announces once for all shards.
      - name: Fuzz
        timeout-minutes: 75
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: tokspec fuzz --for 1h --shard "$SHARD" --store store || [ $? -eq 1 ]
      # A shard that was killed has still committed all that it found.
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: store/campaign.sqlite*
          overwrite: true
          retention-days: 1

  report:
    needs: fuzz
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements-dev.txt
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - name: Merge
        run: find shards -name campaign.sqlite -exec tokspec merge --store store {} +
      - uses: actions/cache/save@v4
        with:
          path: store
          key: tokspec-store-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Report
        run: tokspec report store --html store/report.html --markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: tokspec-report
          path: store
          overwrite: true
