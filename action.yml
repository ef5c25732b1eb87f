name: tflite-harness
description: Fail a pull request whose TFLite or LiteRT models got slower or wrong.

inputs:
  models:
    description: Models, folders of models or a suite, one path on each line.
    required: true
  against:
    description: A git ref or a stored run that has the old versions. The default is the pull request's base.
    default: ""
  fail-if-slower:
    description: The slowdown that is allowed. The default is 5%, or a suite's own setting.
    default: ""
  device:
    description: As for --device, one on each line. The default is the runner itself.
    default: ""
  flags:
    description: Any other flags of `tflite-harness run`. Quotes group words, and nothing is expanded.
    default: ""
  name:
    description: Names the artifact and the comment. Give each use in one workflow its own.
    default: tflite-harness
  comment:
    description: Whether to keep a comment on the pull request up to date.
    default: "true"
  token:
    description: For the comment. It needs permission to write to pull requests.
    default: ${{ github.token }}
  python:
    description: A Python of version 3.10 or later.
    default: python3

outputs:
  status:
    description: The exit status of `tflite-harness run`.
    value: ${{ steps.gate.outputs.status }}
  folder:
    description: It holds report.html, summary.md and the stored run.
    value: ${{ steps.gate.outputs.folder }}

runs:
  using: composite
  # Inputs reach the shell only as variables. Written into a script, a file's name could be a command.
  steps:
    - name: Install tflite-harness
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        "$PYTHON" -I -m venv "$RUNNER_TEMP/tflite-harness-python"
        "$RUNNER_TEMP/tflite-harness-python/bin/python" -I -m pip install --quiet "$GITHUB_ACTION_PATH"
    - name: Measure the old and the new models
      id: gate
      shell: bash
      env:
        INPUT_MODELS: ${{ inputs.models }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_FAIL_IF_SLOWER: ${{ inputs.fail-if-slower }}
        INPUT_DEVICE: ${{ inputs.device }}
        INPUT_FLAGS: ${{ inputs.flags }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_TOKEN: ${{ inputs.token }}
      # With -I, no file of the pull request is imported in the place of a module.
      run: exec "$RUNNER_TEMP/tflite-harness-python/bin/python" -I -m harness.github_action
    - name: Keep the report
      if: ${{ always() && steps.gate.outputs.folder != '' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.gate.outputs.folder }}
