// Lays a graph out in layers. An edge that skips layers gets a slot in each, so that it passes between nodes.

/**
 * arrange takes nodes with inputs before their readers. It returns a slot for each node and
 * a list of slots for each edge. A slot has a layer, and a middle across the breadth.
 */
export function arrange(graph, nodeBreadth, gap) {
  const slots = new Map(graph.nodes.map((node) => [node.id, { node, layer: 0, breadth: nodeBreadth, from: [], to: [] }]));
  const edges = graph.edges.filter((e) => slots.has(e.from) && slots.has(e.to));
  const inputs = Map.groupBy(edges, (e) => e.to);
  const readers = Map.groupBy(edges, (e) => e.from);
  for (const [id, slot] of slots) {
    for (const e of inputs.get(id) ?? []) slot.layer = Math.max(slot.layer, slots.get(e.from).layer + 1);
  }
  for (const [id, slot] of slots) {
    // A source stands just before its first reader.
    if (!inputs.has(id) && readers.has(id)) slot.layer = Math.min(...readers.get(id).map((e) => slots.get(e.to).layer)) - 1;
  }

  const layers = [];
  const place = (slot) => (layers[slot.layer] ??= []).push(slot) && slot;
  slots.forEach(place);
  const paths = edges.map((edge) => {
    const path = [slots.get(edge.from)];
    const end = slots.get(edge.to);
    for (let layer = path[0].layer + 1; layer < end.layer; layer++) path.push(place({ layer, breadth: 0, from: [], to: [] }));
    path.push(end);
    path.slice(1).forEach((slot, i) => slot.from.push(path[i]) && path[i].to.push(slot));
    return { edge, path };
  });

  layers.forEach((layer) => settle(layer, "from", gap));
  for (let round = 0; round < 4; round++) {
    layers.toReversed().forEach((layer) => layer && settle(layer, "to", gap));
    layers.forEach((layer) => settle(layer, "from", gap));
  }
  const all = layers.flat();
  const start = Math.min(...all.map((s) => s.middle - s.breadth / 2));
  all.forEach((s) => (s.middle -= start));
  return { slots: [...slots.values()], paths, layers: layers.length, breadth: Math.max(...all.map((s) => s.middle + s.breadth / 2)) };
}

/** settle moves each slot as near to its neighbours on one side as the others in its layer allow. */
function settle(layer, side, gap) {
  const mean = (values) => values.reduce((a, b) => a + b) / values.length;
  for (const slot of layer) slot.wish = slot[side].length ? mean(slot[side].map((s) => s.middle ?? 0)) : (slot.middle ?? 0);
  layer.sort((a, b) => a.wish - b.wish);
  // Slots that would overlap join into a block, which stands at the mean of their wishes.
  const blocks = [];
  let offset = 0;
  for (const slot of layer) {
    slot.offset = offset + slot.breadth / 2;
    offset += slot.breadth + gap;
    let block = { slots: [slot], shift: slot.wish - slot.offset };
    while (blocks.length && blocks.at(-1).shift > block.shift) {
      const slots = [...blocks.pop().slots, ...block.slots];
      block = { slots, shift: mean(slots.map((s) => s.wish - s.offset)) };
    }
    blocks.push(block);
  }
  for (const { slots, shift } of blocks) slots.forEach((slot) => (slot.middle = slot.offset + shift));
}
