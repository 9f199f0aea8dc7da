-- Routes every job of some partitions through closeranks, and keeps users from editing what it decides.
-- Put it beside slurm.conf, set JobSubmitPlugins=lua, and name your partitions here.
local ROUTED = { gpu = true }
-- Who may edit anything: root, and whoever else runs closeranks.
local OPERATORS = { [0] = true }

local MARK = "closeranks:"
local HOLD = " hold=true"

---@param text string?
---@return boolean
local function is_marked(text)
  return text ~= nil and text:sub(1, #MARK) == MARK
end

---@param names string? A job's partitions, or nil for the default.
---@param partitions table
---@return boolean
local function is_routed(names, partitions)
  for _, partition in pairs(partitions) do
    names = names or (partition.flag_default ~= 0 and partition.name or nil)
  end
  for name in (names or ""):gmatch("[^,]+") do
    if ROUTED[name] then return true end
  end
  return false
end

---@param comment string It is marked.
---@param is_held boolean
---@return string
local function with_hold(comment, is_held)
  local rules, own = comment:sub(#MARK + 1):match("^([^#]*)(.*)$")
  rules = (" " .. rules):gsub("%s+hold=%S*", ""):gsub("^%s+", " "):gsub("%s+$", "")
  return MARK .. rules .. (is_held and HOLD or "") .. (own ~= "" and " " .. own or "")
end

---@param job table
---@param partitions table
---@return integer
function slurm_job_submit(job, partitions)
  if not is_routed(job.partition, partitions) then return slurm.SUCCESS end
  if not is_marked(job.comment) then
    -- A hold with no word for closeranks is the user's own.
    job.comment = with_hold(MARK .. (job.comment and "# " .. job.comment or ""), job.priority == 0)
  end
  job.priority = 0
  return slurm.SUCCESS
end

---@param why string
---@return integer
local function refuse(why)
  slurm.log_user("closeranks places this job, so " .. why)
  return slurm.ESLURM_ACCESS_DENIED
end

---@param change table
---@param job table
---@param partitions table
---@param uid integer
---@return integer
function slurm_job_modify(change, job, partitions, uid)
  local stage = (job.admin_comment or ""):match("{v1 stage=(%a+)")
  if OPERATORS[uid] or stage == "left" then return slurm.SUCCESS end
  if not stage and not (is_marked(job.comment) and is_routed(job.partition, partitions)) then
    local enters = change.partition ~= nil and is_routed(change.partition, partitions)
    return enters and refuse("submit it to that partition anew") or slurm.SUCCESS
  end
  if change.req_nodes ~= nil or change.min_nodes ~= slurm.NO_VAL then return refuse("its nodes cannot be changed") end
  if change.begin_time ~= 0 then return refuse("its start time cannot be changed") end
  if change.comment ~= nil and not is_marked(change.comment) then return refuse("its comment must begin with " .. MARK) end
  -- `scontrol hold` and `release` become a word in the comment, unless the job has its nodes already.
  if change.priority ~= slurm.NO_VAL and stage ~= "released" and is_marked(job.comment) then
    change.comment = with_hold(change.comment or job.comment, change.priority == 0)
    change.priority = slurm.NO_VAL
  end
  return slurm.SUCCESS
end
