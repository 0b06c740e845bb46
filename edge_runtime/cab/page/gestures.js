// Drag, pinch, wheel and tap on one element. Positions are in pixels from its left edge.

const TAP_PX = 14; // a gloved finger rolls as it presses

export function listenForGestures(element, { pan, zoom, tap }) {
  const pointers = new Map();
  let travelPx = 0;
  const xOf = (event) => event.clientX - element.getBoundingClientRect().left;

  element.addEventListener("pointerdown", (event) => {
    element.setPointerCapture(event.pointerId);
    travelPx = pointers.size ? Infinity : 0;
    pointers.set(event.pointerId, xOf(event));
  });
  element.addEventListener("pointermove", (event) => {
    if (!pointers.has(event.pointerId)) return;
    const [before, x] = [pointers.get(event.pointerId), xOf(event)];
    travelPx = Math.max(travelPx, Math.abs(x - before));
    if (travelPx < TAP_PX) return;
    pointers.set(event.pointerId, x);
    const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
    if (other === undefined) pan(x - before);
    else zoom(Math.max(Math.abs(before - other), 30) / Math.max(Math.abs(x - other), 30), other);
  });
  element.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && travelPx < TAP_PX) tap(xOf(event));
  });
  element.addEventListener("pointercancel", (event) => pointers.delete(event.pointerId));
  element.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      zoom(1.25 ** Math.sign(event.deltaY), xOf(event));
    },
    { passive: false },
  );
}
