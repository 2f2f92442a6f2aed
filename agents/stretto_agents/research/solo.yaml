name: research-solo
description: As research, by one agent with all the tools.
inputs:
  question: {type: string, minLength: 1, maxLength: 2000}
  sources: {type: files}
steps:
  research:
    skill: solo-research
    data:
      question: ${{ inputs.question }}
    files: ${{ inputs.sources }}
    timeout: 10m
output: ${{ steps.research.data }}
