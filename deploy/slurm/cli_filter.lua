-- Before 26.05, Slurm shows a job's --segment to nobody. This copies it into the comment, for closeranks.
-- Put it beside slurm.conf wherever jobs are submitted, and set CliFilterPlugins=lua.
local MARK = "closeranks:"

---@param options table
---@return integer
function slurm_cli_pre_submit(options)
  local size, comment = tonumber(options["segment"]), options["comment"]
  if size == nil or size < 1 or size >= 0xfffe then return slurm.SUCCESS end
  if comment == nil or comment:sub(1, #MARK) ~= MARK then
    comment = MARK .. (comment and " # " .. comment or "")
  end
  if not comment:match("^[^#]*"):find("[%s:]segment=") then
    options["comment"] = MARK .. " segment=" .. size .. " " .. comment:sub(#MARK + 1)
  end
  return slurm.SUCCESS
end

---@return integer
function slurm_cli_setup_defaults() return slurm.SUCCESS end

---@return integer
function slurm_cli_post_submit() return slurm.SUCCESS end
