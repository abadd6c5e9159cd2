"use strict";
(function () {
  const PRINT_PIXELS = 450;
  const FIRST_ROWS = 12;
  const MORE_ROWS = 100;
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];

  // Charts. Each is drawn when it is first shown, and again when its width changes.
  const drawings = new Map();
  let printing = false;

  function widthOf(figure) {
    return printing ? PRINT_PIXELS : Math.floor(figure.clientWidth);
  }

  function undrawn() {
    return all("figure:not([hidden])").filter((figure) => drawings.get(figure)?.width !== widthOf(figure));
  }

  async function draw(figure) {
    const source = figure.querySelector("script");
    const spec = JSON.parse(source.textContent);
    const former = drawings.get(figure);
    const drawing = { width: widthOf(figure), holder: document.createElement("div") };
    drawings.set(figure, drawing);
    spec.width = drawing.width;
    for (const parameter of spec.params) {
      if (parameter.name === "room") parameter.value = drawing.width;
      else if (former?.result) parameter.value = former.result.view.signal(parameter.name);
    }
    // Radio buttons of one name would otherwise act as one group across all the charts.
    const form = drawing.holder.appendChild(document.createElement("form"));
    drawing.holder.className = "chart";
    drawing.result = await vegaEmbed(form, spec, { renderer: "svg", actions: false });
    former?.result?.finalize();
    former?.holder.remove();
    source.after(drawing.holder);
  }

  let busy = false;
  async function drawShown() {
    if (busy) return;
    busy = true;
    document.body.setAttribute("aria-busy", "true");
    const distance = (figure) => Math.abs(figure.getBoundingClientRect().top);
    for (let waiting = undrawn(); waiting.length; waiting = undrawn()) {
      await draw(waiting.sort((a, b) => distance(a) - distance(b))[0]).catch(console.error);
      await new Promise((resume) => setTimeout(resume));
    }
    busy = false;
    document.body.setAttribute("aria-busy", "false");
  }

  for (const select of all(".gallery select")) {
    select.addEventListener("change", () => {
      for (const figure of all("figure", select.closest(".gallery"))) {
        const choices = ["all", `=${figure.dataset.benchmark}`, "first" in figure.dataset && "first"];
        figure.hidden = !choices.includes(select.value);
      }
      drawShown();
    });
  }

  // Drawing waits for nothing outside the page, so it ends before the browser lays out the sheets.
  addEventListener("beforeprint", () => {
    printing = true;
    undrawn().forEach(draw);
  });
  addEventListener("afterprint", () => {
    printing = false;
    drawShown();
  });
  addEventListener("resize", drawShown);

  // Tables.
  function compareCells(a, b, sign) {
    if (!("n" in a.dataset)) return sign * collator.compare(a.textContent, b.textContent);
    if (!a.dataset.n || !b.dataset.n) return !a.dataset.n - !b.dataset.n;
    return sign * (a.dataset.n - b.dataset.n);
  }
  const collator = new Intl.Collator("en", { numeric: true });

  for (const block of all(".table")) {
    const body = block.querySelector("tbody");
    const rows = [...body.rows];
    const textOf = new Map(rows.map((row) => [row, [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase()]));
    const search = block.querySelector("input");
    const more = block.querySelector(".rows button");
    let limit = FIRST_ROWS;

    function show() {
      const words = search.value.toLowerCase().split(/\s+/);
      const found = rows.filter((row) => words.every((word) => textOf.get(row).includes(word)));
      const shown = new Set(found.slice(0, limit));
      for (const row of rows) row.hidden = !shown.has(row);
      more.hidden = found.length <= limit;
      const status = `${shown.size} of ${found.length.toLocaleString("en")} rows`;
      block.querySelector(".rows span").textContent = shown.size < rows.length ? status : "";
    }

    search.addEventListener("input", show);
    more.addEventListener("click", () => {
      limit += MORE_ROWS;
      show();
    });
    all("th", block).forEach((header, column, headers) => {
      header.addEventListener("click", () => {
        const sign = header.ariaSort === "ascending" ? -1 : 1;
        for (const other of headers) other.ariaSort = null;
        header.ariaSort = sign > 0 ? "ascending" : "descending";
        rows.sort((a, b) => compareCells(a.cells[column], b.cells[column], sign));
        body.append(...rows);
        show();
      });
    });
    show();
  }

  // Traces.
  document.querySelector("#traces select")?.addEventListener("change", (event) => {
    all(".example").forEach((example, index) => (example.hidden = index !== event.target.selectedIndex));
  });

  document.body.classList.add("live");
  drawShown();
})();
