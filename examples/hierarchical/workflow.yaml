name: hierarchical
description: The head office hands each room to a team, whose own workflow is just a skill to it.
inputs:
  rooms: {type: array, items: {type: object}}
steps:
  rooms:
    for_each: ${{ inputs.rooms }}
    skill: estimate-room
    data: ${{ item }}
  offer:
    skill: write-offer
    needs: [rooms]
    data:
      estimates: ${{ steps.rooms.data }}
output: ${{ steps.offer.text }}
