// A slider that has no value until it is given one, by dragging, a tap, its buttons, or the keyboard.
"use strict";

class Slider {
  constructor(box, speak) {
    this.box = box;
    this.input = box.querySelector("input");
    this.label = box.querySelector("label").textContent;
    this.set(null);

    const take = () => this.set(this.input.valueAsNumber);
    this.input.addEventListener("input", take);
    // The hidden thumb rests at 0, so choosing 0 changes nothing and fires no input event.
    this.input.addEventListener("pointerup", take);
    this.input.addEventListener("keydown", ({ key }) => {
      if (/^\d$/.test(key)) this.set(key === "0" && this.lastKey === "1" ? 10 : Number(key));
      else if (["Home", "ArrowLeft", "ArrowDown", "PageDown"].includes(key) && this.value === null) this.set(0);
      else if (["Delete", "Backspace"].includes(key)) this.set(null);
      this.lastKey = key;
    });
    this.input.addEventListener("blur", () => (this.lastKey = null));
    for (const each of box.querySelectorAll("button")) {
      each.onclick = () => {
        const { step } = each.dataset;
        this.set(step ? Math.min(10, Math.max(0, (this.value ?? 0) + Number(step))) : null);
        speak(`${this.label}: ${this.input.ariaValueText}`);
      };
    }
  }

  set(value) {
    this.value = value;
    this.input.value = value ?? 0;
    this.input.ariaValueText = value === null ? "not answered" : `${value} out of 10`;
    this.box.classList.toggle("unset", value === null);
    this.box.querySelector(".value").textContent = value ?? "Not answered";
  }
}
