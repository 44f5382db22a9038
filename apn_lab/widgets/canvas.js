// A canvas that sends its strokes to Python whenever one ends. Pointer events cover mouse, pen and touch.
const SIDE = 280;

function render({ model, el }) {
  const canvas = el.appendChild(document.createElement("canvas"));
  const pen = canvas.getContext("2d");
  let stroke = null;
  let pointer = null;
  canvas.width = canvas.height = 2 * SIDE;
  canvas.style.cssText = `width: ${SIDE}px; height: ${SIDE}px; outline: 1px solid #999; margin: 1px;
    background: white; cursor: crosshair; touch-action: none`;
  canvas.setAttribute("aria-label", "Write a character here");
  pen.scale(2, 2);
  Object.assign(pen, { lineWidth: 5, lineCap: "round", lineJoin: "round" });

  function draw() {
    pen.clearRect(0, 0, SIDE, SIDE);
    pen.beginPath();
    for (const points of [...model.get("strokes"), ...(stroke ? [stroke] : [])]) {
      pen.moveTo(points[0][0] - 0.01, points[0][1]);
      points.forEach(([x, y]) => pen.lineTo(x, y));
    }
    pen.stroke();
  }

  function extend(event) {
    if (event.pointerId !== pointer) return;
    stroke.push([event.offsetX, event.offsetY]);
    draw();
  }

  function end(event) {
    if (event.pointerId !== pointer) return;
    const ended = event.type === "pointerup" ? [stroke] : [];
    stroke = pointer = null;
    model.set("strokes", [...model.get("strokes"), ...ended]);
    model.save_changes();
    draw();
  }

  canvas.onpointerdown = (event) => {
    if (event.button !== 0 || stroke) return;
    [stroke, pointer] = [[], event.pointerId];
    canvas.setPointerCapture(pointer);
    extend(event);
  };
  canvas.onpointermove = extend;
  canvas.onpointerup = canvas.onpointercancel = end;
  model.on("change:strokes", draw);
  draw();
}

export default { render };
