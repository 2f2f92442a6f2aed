name: parallel
description: Independent checks run at once, and two of the three are enough.
inputs:
  text: {type: string}
steps:
  length: {skill: check-length, text: "${{ inputs.text }}"}
  jargon: {skill: check-jargon, text: "${{ inputs.text }}"}
  repeats: {skill: check-repeats, text: "${{ inputs.text }}"}
  report:
    skill: merge-remarks
    quorum: {at_least: 2, of: [length, jargon, repeats]}
    text: |
      ${{ steps.length.text }}
      ${{ steps.jargon.text }}
      ${{ steps.repeats.text }}
output: ${{ steps.report.text }}
