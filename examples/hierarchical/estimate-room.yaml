name: estimate-room
description: What it costs to decorate one room.
inputs:
  width: {type: number}
  length: {type: number}
steps:
  floor: {skill: price-floor, data: "${{ inputs }}"}
  walls: {skill: price-walls, data: "${{ inputs }}"}
output:
  dollars: ${{ steps.floor.data.dollars + steps.walls.data.dollars }}
