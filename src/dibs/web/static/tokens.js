// A new token's secret.

const secret = document.getElementById("secret");
if (secret) {
  secret.select();
  const button = document.getElementById("copy");
  button.hidden = !navigator.clipboard;
  button.onclick = async () => {
    secret.select();
    await navigator.clipboard.writeText(secret.value);
    button.textContent = "Copied";
  };
}
