name: restock
description: Orders more of whatever runs low.
triggers:
  - event: stock.low
    inputs:
      item: ${{ event.data.item }}
      count: ${{ event.data.count }}
inputs:
  item: {type: string}
  count: {type: integer}
steps:
  order:
    skill: order-stock
    data: ${{ inputs }}
output: ${{ steps.order.text }}
