# A job that takes a ticket from a plan to an evaluated change, in ten phases.
# The commands are small so that the example runs anywhere. Put your own tools in their place.
pipelines:
  workflow:
    onDegraded: fastest
    params:
      REPO: {required: true, description: The git URL to clone}
      CALLER: {required: true, pattern: "[a-z][a-z0-9-]*", description: Whose token to clone with}
      TICKET: {default: DEMO-1, pattern: "[A-Z]+-[0-9]+"}
      BRANCH: main
      DEPTH: {default: normal, choices: [quick, normal, thorough]}
    env:
      GIT_AUTHOR_NAME: phasegate
      GIT_AUTHOR_EMAIL: phasegate@example.com
      GIT_COMMITTER_NAME: phasegate
      GIT_COMMITTER_EMAIL: phasegate@example.com
      GIT_TERMINAL_PROMPT: "0"
    secrets:
      GIT_TOKEN: /ci/${CALLER}/github
    checkpoint: [repo]

    # The token goes into PHASEGATE_TMP, and never into the URL, which git would keep in the checkpointed .git/config.
    setup: |
      printf 'username=x-access-token\npassword=%s\n' "$GIT_TOKEN" > "$PHASEGATE_TMP/credential"
      test -d repo || git -c credential.helper='!f() { cat "$PHASEGATE_TMP/credential"; }; f' \
        clone --quiet --branch "$BRANCH" -- "$REPO" repo
    finally: |
      rm -f "$PHASEGATE_TMP/credential"
      echo "run $PHASEGATE_RUN_ID: $PHASEGATE_OUTCOME"

    phases:
      - name: planning
        run: |
          cd repo
          git checkout --quiet -B "work/$TICKET"
          mkdir -p notes
          echo "Plan for $TICKET, at $DEPTH depth" > notes/plan.md
          echo "WORK_BRANCH=work/$TICKET" >> "$PHASEGATE_OUTPUT"
      - name: requirements
        run: echo "greet prints a greeting" > repo/notes/requirements.md
      - name: design
        run: echo "One shell script (design $PHASEGATE_ATTEMPT)" > repo/notes/design.md
      - name: test_scenario
        run: echo "greet.sh world prints 'hello world'" > repo/notes/scenario.md
      - name: implementation
        run: echo 'echo "hello $1"' > repo/greet.sh
      - name: test_implementation
        run: echo 'test "$(sh greet.sh world)" = "hello world" && echo passed' > repo/test.sh
      - name: testing
        run: cd repo && sh test.sh > notes/tests.log
        retries: 1
        timeoutSeconds: 1800
        artifacts: repo/notes/tests.log
      - name: documentation
        run: |
          echo "Usage: sh greet.sh NAME" > repo/USAGE.md
      - name: report
        run: |
          cd repo
          cat notes/{plan,requirements,design,scenario}.md notes/tests.log > REPORT.md
          git add .
          git commit --quiet --allow-empty -m "$TICKET: add greet"
          echo "COMMIT=$(git rev-parse HEAD)" >> "$PHASEGATE_OUTPUT"
        artifacts: repo/REPORT.md
      - name: evaluation
        run: |
          cd repo
          test "$(git rev-parse "$WORK_BRANCH")" = "$COMMIT"
          echo "VERDICT=$(cat notes/tests.log)" >> "$PHASEGATE_OUTPUT"
