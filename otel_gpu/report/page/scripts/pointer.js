// The timeline by mouse and by touch.

const CLICK_PIXELS = 5;

function followPointer(timeline, canvas, band, tip) {
  const down = new Map(); // Where each pointer that is down was last.
  let firstX = 0, hasMoved = false;
  const xOf = (event) => event.clientX - canvas.getBoundingClientRect().left;
  const barAt = (event) => timeline.barAt(xOf(event), event.clientY - canvas.getBoundingClientRect().top);

  function showTip(event) {
    const hit = barAt(event);
    tip.hidden = !hit;
    canvas.style.cursor = hit ? "pointer" : "";
    if (!hit) return;
    tip.textContent = describeBar(timeline.spans, hit.row, hit.bar);
    tip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tip.offsetWidth - 20)}px`;
    tip.style.top = `${event.clientY + 16}px`;
  }

  function drag(event) {
    const x = xOf(event), last = down.get(event.pointerId);
    const other = [...down].find(([id]) => id !== event.pointerId)?.[1];
    hasMoved ||= other !== undefined || Math.abs(x - firstX) > CLICK_PIXELS;
    if (!hasMoved) return;
    down.set(event.pointerId, x);
    if (other !== undefined) {
      timeline.zoom(clamp(Math.abs(last - other) / (Math.abs(x - other) || 1), 0.5, 2), timeline.timeAt(other));
    } else if (band.hidden && (event.shiftKey || event.pointerType === "touch")) {
      timeline.pan((last - x) / canvas.clientWidth);
    } else {
      const end = clamp(x, 0, canvas.clientWidth);
      band.hidden = false;
      band.style.left = `${Math.min(firstX, end)}px`;
      band.style.width = `${Math.abs(end - firstX)}px`;
      band.textContent = duration(Math.abs(timeline.timeAt(end) - timeline.timeAt(firstX)));
    }
  }

  function release(event) {
    if (!down.delete(event.pointerId)) return;
    const wasZooming = !band.hidden;
    band.hidden = true;
    if (event.type === "pointercancel") return;
    if (!hasMoved) timeline.select(barAt(event)?.bar.longest ?? -1);
    const ends = [firstX, clamp(xOf(event), 0, canvas.clientWidth)].sort((a, b) => a - b);
    if (wasZooming && ends[1] - ends[0] > CLICK_PIXELS) timeline.show(...ends.map((x) => timeline.timeAt(x)));
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    canvas.setPointerCapture(event.pointerId);
    if (!down.size) [firstX, hasMoved] = [xOf(event), false];
    down.set(event.pointerId, xOf(event));
    tip.hidden = true;
  });
  canvas.addEventListener("pointermove", (event) => (down.has(event.pointerId) ? drag(event) : showTip(event)));
  canvas.addEventListener("pointerup", release);
  canvas.addEventListener("pointercancel", release);
  canvas.addEventListener("pointerleave", () => { tip.hidden = true; });
  canvas.addEventListener("dblclick", () => timeline.showAll());
  // The wheel alone scrolls the page. A trackpad's pinch arrives as the wheel with Ctrl.
  canvas.addEventListener("wheel", (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    tip.hidden = true;
    if (zooms) timeline.zoom(Math.exp(clamp(event.deltaY, -40, 40) / 100), timeline.timeAt(xOf(event)));
    else timeline.pan(event.deltaX / canvas.clientWidth);
  }, { passive: false });
}
