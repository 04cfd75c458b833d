# The release ran this for the rows in 0.1.0/, so it has only that release's keys.
# Each phase adds its name to data/trace, which travels in the checkpoint and comes back as an artifact.
pipelines:
  released:
    networkPolicy: drop
    heartbeatSeconds: 15
    cancelGraceSeconds: 1
    recheckSeconds: 1
    params: {SETUP: "", BUILD: "", FIRST_TEST: "", FINALLY: ""}
    checkpoint: [data]
    setup: eval "$SETUP"
    finally: eval "$FINALLY"
    phases:
      - name: build
        artifacts: data/trace
        run: |
          git init -q --template= data/repo
          for value in 1 2; do
            echo "RATE = $value" > data/repo/app.py
            git -C data/repo add app.py
            git -C data/repo -c user.name=a -c user.email=a@example.com commit -qm "$value"
          done
          echo build >> data/trace
          echo VERSION=1.2 >> "$PHASEGATE_OUTPUT"
          eval "$BUILD"
      - name: impact
        uses: impact
        with: {repo: data/repo, base: HEAD~1, head: HEAD}
      - name: docs
        when: {changed: [docs/**]}
        run: echo docs >> data/trace
      - name: test
        artifacts: data/trace
        run: |
          echo test >> data/trace
          if [ "$PHASEGATE_ATTEMPT" = 1 ]; then eval "$FIRST_TEST"; fi
      - name: ship
        approval: {timeoutSeconds: 3600}
        artifacts: data/trace
        run: grep -q app.py "$PHASEGATE_IMPACT_REPORT" && echo "ship $VERSION" >> data/trace
