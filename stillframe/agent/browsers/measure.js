function (nodes, styles) {
  const range = new Range()
  const measure = node => {
    const isText = node.nodeType == Node.TEXT_NODE
    if (isText) range.selectNode(node)
    const shape = isText ? range : node
    const isFolded = isText ? node.parentElement?.matches('details:not([open])') : !node.checkVisibility()
    if (isFolded || !shape.getClientRects().length) return null
    const box = shape.getBoundingClientRect(), style = isText || getComputedStyle(node)
    const value = String((['checkbox', 'radio'].includes(node.type) ? node.checked : node.value) ?? '')
    return [
      [box.x + scrollX, box.y + scrollY, box.width, box.height].map(Math.round),
      isText ? [] : styles.split(' ').map(name => style.getPropertyValue(name)),
      node.type == 'password' ? '•'.repeat(value.length) : value,
    ]
  }
  const frames = nodes.filter(node => ['iframe', 'frame'].includes(node.localName))
  const facts = JSON.stringify([document.URL, document.baseURI, nodes.map(measure)])
  return [facts, ...frames.map(frame => frame.contentWindow)]
}
