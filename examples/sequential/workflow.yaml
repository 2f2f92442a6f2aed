name: sequential
description: Each step works on the result of the one before.
inputs:
  notes: {type: string}
steps:
  extract:
    skill: find-tasks
    text: ${{ inputs.notes }}
  arrange:
    skill: group-tasks
    needs: [extract]
    data: ${{ steps.extract.data }}
output: ${{ steps.arrange.text }}
