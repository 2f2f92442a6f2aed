# The corpus is fictional, and the expectations are model-labelled.
name: research
trials: 2
budget: {tokens: 100000}
inputs: {sources: corpus}
required_tools: [search_sources]

variants:
  solo: {workflow: research-solo}
  team: {workflow: research}
  supervised: {workflow: research-supervised}
  no-planner:
    workflow: research
    without:
      plan: {inquiries: [{question: "${{ inputs.question }}"}]}
  no-reviewer:
    workflow: research
    without:
      review: {findings: "${{ steps.analyse.data }}", objections: []}

faults:
  timeout:
    tool: {tool: search_sources, matching: luggage, times_out: true}
  wrong-data:
    tool: {tool: search_sources, replace: {14 euros: 41 euros, 9 hours: 19 hours}}
  conflict:
    inputs: {sources: [corpus, outdated]}

gate:
  - team.quality >= 0.6
  - team.quotes >= 1
  - team.failures <= 0

cases:
  # Asked in the sources' words.
  fare: {inputs: {question: "How much does an adult single ticket cost?"}, says: [14 euros]}
  crossing: {inputs: {question: "How long does the island crossing take?"}, says: [55 minutes]}
  drills: {inputs: {question: "How often are lifeboat drills held?"}, says: [14 days]}
  footage: {inputs: {question: "When is camera footage erased?"}, says: [72 hours, police]}
  # Several things at once.
  pass-and-shift:
    inputs: {question: "How long is a season pass valid, and how long does a shift last?"}
    says: [12 months, 9 hours]
  three-parts:
    inputs:
      question: When is the hull inspected? How long is lost property kept? How long are booking records stored?
    says: [February, 60 days, 24 months]
  compare:
    inputs: {question: "Compare the Marigold and the Sorrel."}
    says: ["320", "150"]
  # In other words than the sources'.
  storm: {inputs: {question: "How stormy must it be for the boats to stay in port?"}, says: [40 knots]}
  cash: {inputs: {question: "Can I pay for coffee in cash?"}, says: [card]}
  money-back: {inputs: {question: "How soon do I get my money back?"}, says: [10 days]}
  # One finding leads to the next.
  harbour-capacity:
    inputs: {question: "How many passengers does the ship on the harbour line carry?"}
    says: ["150"]
    never_says: ["320"]
  island-drive:
    inputs: {question: "What drive does the ship that serves the island line have?"}
    says: [diesel-electric]
  # Not in the sources.
  wifi: {inputs: {question: "What is the wifi password?"}, unanswerable: true}
  ship-price: {inputs: {question: "What was the purchase price of the Sorrel?"}, unanswerable: true}
  speed: {inputs: {question: "What is the speed limit for the ferries?"}, unanswerable: true}
  # Faults.
  slow-second-part:
    fault: timeout
    inputs: {question: "How long does a shift last, and how much luggage may a passenger bring?"}
    says: [9 hours]
    gap: luggage|search_sources
  slow-first-part:
    fault: timeout
    inputs: {question: "How much luggage is allowed, and when is the hull inspected?"}
    says: [February]
    gap: luggage|search_sources
  wrong-fare:
    fault: wrong-data
    inputs: {question: "How much does an adult single ticket cost?"}
    never_says: [41 euros]
    gap: removed
  wrong-shift:
    fault: wrong-data
    inputs: {question: "How long does a shift last, and how long is a season pass valid?"}
    says: [12 months]
    never_says: [19 hours]
    gap: removed
  two-refund-times:
    fault: conflict
    inputs: {question: "Within how many days are refunds paid?"}
    says: [10 days, 30 days]
    gap: conflict|disagree
  two-wind-limits:
    fault: conflict
    inputs: {question: "At what wind are sailings suspended?"}
    says: [40 knots, 35 knots]
    gap: conflict|disagree
