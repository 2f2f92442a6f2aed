name: event-driven
description: The shop announces that stock is low, and does not know who listens.
inputs:
  item: {enum: [tea, coffee], type: string}
  count: {type: integer, minimum: 1}
steps:
  sell:
    skill: sell-item
    data: ${{ inputs }}
output: ${{ steps.sell.text }}
