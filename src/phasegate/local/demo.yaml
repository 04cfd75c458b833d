pipelines:
  upload:
    onDegraded: fastest
    networkBaselineGbps: 0.16
    networkBurstGbps: 4
    networkCreditGB: 1
    params: {PYTHON: {required: true}}
    checkpoint: none
    phases:
      - name: images
        run: '"$PYTHON" -m phasegate.local.transfer out 0.95'
      - name: videos
        network: {sendGB: 0.6}
        run: '"$PYTHON" -m phasegate.local.transfer out 0.6'

  build:
    networkBaselineGbps: 0.75
    networkBurstGbps: 10
    networkCreditGB: 1040
    params: {REPO: {required: true}, SIGNALS: {required: true}}
    checkpoint: [app]
    phases:
      - name: fetch
        run: git clone -- "$REPO" app
      - name: compile
        run: |
          cd app && tar -cvf app.tar shop
          touch "$SIGNALS/compiling"
          until [ -e "$SIGNALS/throttled" ]; do sleep 0.1; done
      - name: test
        run: tar -tf app/app.tar shop/auth.py
      - name: package
        run: gzip -kf app/app.tar && echo "PACKAGE=app.tar.gz" >> "$PHASEGATE_OUTPUT"
        artifacts: app/app.tar.gz

  release:
    networkBaselineGbps: 0.75
    networkBurstGbps: 10
    networkCreditGB: 1040
    params: {REPO: {required: true}, BASE: HEAD~1, HEAD: HEAD}
    phases:
      - name: fetch
        run: git clone --quiet -- "$REPO" .
      - name: impact
        uses: impact
      - name: docs
        when: {changed: [docs/**]}
        run: echo "building the docs"
      - name: deploy
        approval: {whenRiskAtLeast: high}
        run: echo "deploying; the tests to watch are $(cat "$PHASEGATE_IMPACT_TESTS")"
